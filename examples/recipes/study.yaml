# Tunes the service in kubernetes.yaml on the simulated engine, so it needs no GPU and its figures are not real.
name: chat
engine:
  from: kubernetes.yaml
  kind: sim # leave this out to run the file's own engine
hardware:
  gpus: 4
trace:
  path: ../demo-trace.jsonl
  window: { start: 0s, duration: 2.5s }
slo:
  ttft_ms: 250
  tpot_ms: 40
search:
  space:
    tensor-parallel-size: [1, 2, 4]
  max_probes: 4
  max_trials: 3
  confirm: false
