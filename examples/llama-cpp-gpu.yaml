# Tunes llama.cpp on one H100, on real traffic. docs/benchmarks/real-hardware.md has the result. It needs a CUDA build of
# `llama-server` on PATH, and three files beside this one:
#
# - A GGUF of Llama 3.1 8B in F16, and the model's config.json, from which the twin takes its shape.
# - The 2023 conversation trace of Azure (Microsoft, CC BY 4.0): data/AzureLLMInferenceTrace_conv.csv in the GitHub
#   repository Azure/AzurePublicDataset.
name: llama-8b-gpu
model:
  id: ./llama-8b.gguf
  config: ./config.json
engine:
  kind: llama.cpp
  args:
    parallel: 4
    kv-unified: true
    ctx-size: 65536
    n-gpu-layers: 99
    flash-attn: 'on'
    fit: 'off'
    cache-ram: 0
trace:
  path: AzureLLMInferenceTrace_conv.csv
  # Probes of 15 s keep the study short. At a tenth of their lengths, 100 requests or more fit in one.
  window: { start: 5m, duration: 1m }
  time_scale: 4
  length_scale: 0.1
slo:
  ttft_ms: 500
  tpot_ms: 50
search:
  space:
    parallel: [4, 16, 64]
    kv-unified: [true, null] # null leaves the flag out: build 7700 has no --no-kv-unified
  max_duration: 12m
