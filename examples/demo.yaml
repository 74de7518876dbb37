# The study that `redline demo` runs. The engine, its GPUs and the traffic are all simulated.
# The baseline slices a small model over too many GPUs, which then spend their time talking to each other.
name: demo
model:
  id: simulated-8b
engine:
  kind: sim
  args:
    tensor-parallel-size: 8
hardware:
  gpus: 8
trace:
  path: demo-trace.jsonl
  # A real study replays minutes of traffic in each probe. Seconds keep the demo short, and its scores rough.
  window: { start: 0s, duration: 2.5s }
slo:
  pass_rate: 0.95
  ttft_ms: 250
  tpot_ms: 40
search:
  space:
    tensor-parallel-size: [1, 2, 4, 8]
    data-parallel-size: [1, 2, 4, 8]
    max-num-batched-tokens: [2048, 8192]
  max_probes: 4
  max_trials: 4
  # Measuring the finalists again, as a real study should, would double the time.
  confirm: false
