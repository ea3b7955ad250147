# Copy to site.yaml, which git ignores. Every key is optional.
account: my-project
partition: cpu # for generating data
gpu_partition: gpu # for training and evaluation; default: `partition`
gpu_syntax: gpus # gpus gives --gpus=1, and gres gives --gres=gpu:1
# gpu_model: a100-80gb
# gpu_constraint: a100|h100
# qos: normal
# gpu_account: my-gpu-project # default: `account`
# gpu_qos: gpu # default: `qos`
# jobs: 20 # the most jobs to have in Slurm at once
# max_minutes: 2880 # the longest job to ask for; a longer run goes on in its retries
