# Four recipes at three concurrencies: `redline sweep examples/sweep.yaml`.
# The engine, its GPUs and the traffic are all simulated.
name: sweep-demo
model:
  id: simulated-8b
engine:
  kind: sim
trace:
  path: demo-trace.jsonl
  # A real sweep holds each load for minutes.
  window: { start: 0s, duration: 3s }
matrix:
  variants:
    - name: one-gpu
    - name: two-gpus
      engine: { args: { tensor-parallel-size: 2 } }
  product:
    max-num-batched-tokens: [2048, 8192]
loads:
  concurrency: [4, 16, 64]
