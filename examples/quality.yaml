# A quality gate: the study may quantize the KV cache only if the model still counts as well as before.
# It needs `llama-server` and `lm_eval` (pip install 'lm_eval[api]') on PATH, and smollm2.gguf as in llama-cpp.yaml.
# Nothing is evaluated if the baseline wins.
name: smollm2-gated
model:
  id: ./smollm2.gguf
engine:
  kind: llama.cpp
  args: { parallel: 1, threads: 1, ctx-size: 2048, kv-unified: true, cache-ram: 0 }
trace:
  synthetic: { input_tokens: { min: 8, max: 24 }, output_tokens: 8, duration: 8s }
  arrival_rate: 16
slo: { ttft_ms: 2500, tpot_ms: 500 }
search:
  space:
    parallel: [1, 8]
    cache-type-k: [f16, q4_0]
  max_trials: 3
quality:
  - name: counting
    command:
      - lm_eval
      - --model=local-completions
      - --model_args=base_url={url}/v1/completions,model={model},tokenizer_backend=none,tokenized_requests=False
      - --include_path=quality-task
      - --tasks=counting
      - --output_path={output_dir}
    cwd: .
    score: { key: 'results.counting.exact_match,number' }
    tolerance: 0.05
