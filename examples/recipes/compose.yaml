# The same service for a developer's machine. It has drifted from kubernetes.yaml: see `redline drift`.
services:
  chat:
    image: vllm/vllm-openai:v0.11.0
    command: >
      --model Qwen/Qwen3-8B
      -tp 4
      --max_num_seqs ${MAX_SEQUENCES:-128}
    environment:
      MODEL: Qwen/Qwen3-8B
    ports:
      - 127.0.0.1:8000:8000
    deploy:
      replicas: 3
      resources:
        reservations:
          devices:
            - { driver: nvidia, count: 4, capabilities: [gpu] }
