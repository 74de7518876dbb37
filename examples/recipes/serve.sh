#!/bin/sh
set -eu
export OMP_NUM_THREADS=4

exec python3 -m sglang.launch_server \
  --model-path Qwen/Qwen3-32B \
  --tp 2 \
  --mem-fraction-static 0.85 \
  --port "${PORT:-30000}"
