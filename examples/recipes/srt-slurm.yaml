# Split prefill and decode, as three jobs: one override, and two that are zipped from lists.
base:
  name: split
  model:
    path: hf:Qwen/Qwen3-32B
    container: lmsysorg/sglang:v0.5.9
    precision: bf16
  resources:
    gpu_type: h100
    gpus_per_node: 8
    prefill_nodes: 1
    prefill_workers: 2
    decode_nodes: 1
    decode_workers: 2
  backend:
    type: sglang
    prefill_environment:
      PYTHONUNBUFFERED: '1'
    sglang_config:
      prefill:
        tp-size: 4
        chunked-prefill-size: 16384
      decode:
        tp-size: 4
        max-running-requests: 64
        disable-radix-cache: true
  benchmark:
    type: sa-bench
    concurrencies: 16x64

override_cached:
  backend:
    sglang_config:
      decode:
        disable-radix-cache: null

zip_override_wide:
  resources:
    decode_nodes: [2, 3]
    decode_workers: [4, 6]
  backend:
    sglang_config:
      decode:
        max-running-requests: [32]
