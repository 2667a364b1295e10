# Written by enclavelab.
# The cluster needs Intel's SGX device plugin. Push the image, and put its name below.
# Each hostPath must be on the node. Or put a volume of your own there.
# The variables come from a Secret named my-app-v2.
# Every pod in the cluster can reach its ports.
# The program must listen on 0.0.0.0, which here means the container's own addresses.
# It runs as root, so that it can write the encrypted copy whoever made that.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: my-app-v2
spec:
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app: my-app-v2
  template:
    metadata:
      labels:
        app: my-app-v2
    spec:
      containers:
      - name: my-app-v2
        image: localhost/my-app-v2-gramine
        imagePullPolicy: IfNotPresent
        resources:
          requests:
            sgx.intel.com/epc: "256Mi"
            sgx.intel.com/enclave: "1"
          limits:
            sgx.intel.com/epc: "256Mi"
            sgx.intel.com/enclave: "1"
        securityContext:
          runAsUser: 0
        ports:
        - containerPort: 80
        - containerPort: 8443
        env:
        - name: "y"
          valueFrom:
            secretKeyRef:
              name: my-app-v2
              key: "y"
              optional: true
        - name: 'ON'
          valueFrom:
            secretKeyRef:
              name: my-app-v2
              key: 'ON'
              optional: true
        - name: "A$B"
          valueFrom:
            secretKeyRef:
              name: my-app-v2
              key: A_B
              optional: true
        volumeMounts:
        - name: volume1
          mountPath: "/da${ta}"
          readOnly: true
        - name: volume2
          mountPath: /one
          readOnly: false
        - name: volume3
          mountPath: /two
          readOnly: false
        - name: volume4
          mountPath: /out/My_App.v2.encrypted
          readOnly: false
        - name: volume5
          mountPath: /var/run/aesmd
          readOnly: false
      volumes:
      - name: volume1
        hostPath:
          path: "/srv/a $b"
          type: Directory
      - name: volume2
        hostPath:
          path: /srv/one.txt
          type: File
      - name: volume3
        hostPath:
          path: "/srv/it's, #2"
          type: File
      - name: volume4
        hostPath:
          path: /out/My_App.v2.encrypted
          type: Directory
      - name: volume5
        hostPath:
          path: /var/run/aesmd
          type: Directory
---
apiVersion: v1
kind: Service
metadata:
  name: my-app-v2
spec:
  selector:
    app: my-app-v2
  ports:
  - name: tcp-80
    port: 80
  - name: tcp-8443
    port: 8443
