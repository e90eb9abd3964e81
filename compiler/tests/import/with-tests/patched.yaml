apiVersion: v1
kind: ConfigMap
metadata: {name: bare, labels: {team: platform}}
data: {text: 'a """ and a \n stay text'}
