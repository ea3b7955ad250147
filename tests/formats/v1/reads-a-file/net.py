import json

from sqoop.models.film import Film


class Mine(Film):
    takes_glyphs = True

    def __init__(self, **o):
        super().__init__(**o)
        self.g = json.load(open("gain.json"))["g"]  # noqa: PTH123, SIM115

    def forward(self, images, questions):
        return self.g * super().forward(images, questions)
