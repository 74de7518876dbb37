# A chat service. Its flags are the baseline of study.yaml, which `redline export --patch` writes its winner back to.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: chat
spec:
  replicas: 3
  selector:
    matchLabels: { app: chat }
  template:
    metadata:
      labels: { app: chat }
    spec:
      containers:
        - name: engine
          image: vllm/vllm-openai:v0.11.0
          args:
            - --model=$(MODEL)
            - --tensor-parallel-size=4 # a patch keeps this comment, and the GPU limit in step
            - --max-num-seqs=64
            - --port=8000
          env:
            - name: MODEL
              value: Qwen/Qwen3-8B
          resources:
            limits:
              nvidia.com/gpu: 4
