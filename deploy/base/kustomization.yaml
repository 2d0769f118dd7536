apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - cronjob.yaml
configMapGenerator:
  - name: daskclust-job
    files:
      - job.toml
images:
  - name: daskclust
    newTag: 0.1.0
