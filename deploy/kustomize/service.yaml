apiVersion: v1
kind: Service
metadata:
  name: tagpin
spec:
  ports:
    - {name: status, port: 8080, targetPort: status}
