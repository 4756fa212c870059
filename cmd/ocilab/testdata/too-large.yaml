# No shape is large enough for this pod.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: giant
spec:
  selector:
    matchLabels: {app: giant}
  template:
    metadata:
      labels: {app: giant}
    spec:
      containers:
        - name: giant
          image: giant
          resources:
            requests: {cpu: 900}
