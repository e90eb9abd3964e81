apiVersion: v1
kind: ConfigMap
metadata: {name: bare}
data: {text: 'a """ and a \n stay text'}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: owned, labels: {team: web}}
