# Gives each pod a DNS name, through which the workers find pod 0.
apiVersion: v1
kind: Service
metadata:
  name: daskclust
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: daskclust
---
# Whoever reaches a scheduler can run code on it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: daskclust
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: daskclust
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: daskclust
