# An srt-slurm recipe with two variants, for sweep-recipes.yaml.
base:
  name: chat
  model:
    path: simulated-8b
  resources:
    agg_nodes: 1
    agg_workers: 1
  backend:
    type: vllm
    vllm_config:
      aggregated:
        max-num-seqs: 16
  benchmark:
    concurrencies: 4x32

override_small:
  resources:
    gpus_per_agg: 1

override_wide:
  resources:
    gpus_per_agg: 2
  backend:
    vllm_config:
      aggregated:
        tensor-parallel-size: 2
