# A scheduled run on GKE, with the trainer on four v5e chips. docs/kubeflow.md explains each line.
name: shoes
data:    {path: gs://my-bucket/photos, size: 64}
train:   {minutes: 30, flip: true}
gate:    {extractor: inception}
serving: {path: gs://my-bucket/serving}
kubeflow:
  image: my-registry/wgan-pipeline:0.5.0-tpu
  root: gs://my-bucket/pipelines
  host: http://localhost:8080
  namespace: kubeflow
  service_account: pipeline-runner
  secret: wgan
  schedule: "0 3 * * *"
  tpu: {accelerator: tpu-v5-lite-podslice, topology: 2x2}
  steps:
    gan_evaluator: {cpu: 8, memory: 16Gi}
  fail_when_blocked: true
