# Tunes llama.cpp on a CPU, on real traffic, in about five minutes. It needs `llama-server` on PATH, and two files
# beside this one:
#
# - The model, HuggingFaceTB/SmolLM2-135M-Instruct, converted with llama.cpp's script. Any small GGUF will do.
#     python convert_hf_to_gguf.py --remote HuggingFaceTB/SmolLM2-135M-Instruct --outtype q8_0 --outfile smollm2.gguf
# - The 2023 conversation trace of Azure (Microsoft, CC BY 4.0): data/AzureLLMInferenceTrace_conv.csv in the GitHub
#   repository Azure/AzurePublicDataset.
name: smollm2-cpu
model:
  id: ./smollm2.gguf
engine:
  kind: llama.cpp
  args:
    parallel: 1
    threads: 1
    ctx-size: 4096
    kv-unified: true
    cache-ram: 0
trace:
  path: AzureLLMInferenceTrace_conv.csv
  window: { start: 5m, duration: 15s }
  # A CPU cannot carry these requests whole: over 1,000 tokens in and 200 out become about 20 and 6.
  length_scale: { input: 0.015, output: 0.02 }
slo:
  ttft_ms: 1500
  tpot_ms: 200
search:
  space:
    parallel: [1, 4, 8]
    threads: [1, 2]
  max_trials: 4
