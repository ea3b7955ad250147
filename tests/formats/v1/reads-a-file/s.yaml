extends: smoke
models:
  mine: {like: film, class: "net:Mine"}
outputs: {every_model: null, quick: {cells: [{model: own}]}}
