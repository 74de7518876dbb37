# Prefill and decode on GPUs of their own, behind a router. The engine is simulated, so this runs anywhere.
name: split
model:
  id: demo-model
engine:
  kind: sim
  args:
    max-num-seqs: 64
  roles:
    prefill:
      args: { max-num-batched-tokens: 16384 }
    decode:
      replicas: 2
      args: { gpu-memory-utilization: 0.8 }
  counters:
    - { name: prompt tokens, role: prefill, metric: 'vllm:prompt_tokens_total', at_least: 1 }
    - { name: preemptions, role: decode, metric: 'vllm:num_preemptions_total' }
    - { name: errors, log: '^ERROR', never: true }
hardware: { gpus: 4 }
trace:
  path: demo-trace.jsonl
  window: { duration: 5s }
slo:
  ttft_ms: 1000
  tpot_ms: 30
search:
  space:
    prefill.replicas: [1, 2]
    decode.replicas: [1, 2]
  max_trials: 3
  max_probes: 3
  confirm: false
