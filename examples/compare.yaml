# Three configs on three stretches of one trace: `redline compare examples/compare.yaml`.
# The engine, its GPUs and the traffic are all simulated.
name: compare-demo
model:
  id: simulated-8b
engine:
  kind: sim
trace:
  path: demo-trace.jsonl
  # A real comparison takes minutes of each day. Seconds keep this one short, and its scores rough.
  windows:
    - { name: morning, start: 0s, duration: 2s }
    - { name: noon, start: 3s, duration: 2s }
    - { name: evening, start: 6s, duration: 2s }
slo:
  ttft_ms: 250
  tpot_ms: 40
search:
  max_probes: 4
candidates:
  - name: deployed # The first is the baseline.
    engine: { args: { tensor-parallel-size: 8 } }
  - name: two-gpus
    engine: { args: { tensor-parallel-size: 2 } }
  - name: one-gpu
    engine: { args: { tensor-parallel-size: 1 } }
  # After `redline demo`, its winner can join in:
  # - { name: tuned, best_of: demo }
