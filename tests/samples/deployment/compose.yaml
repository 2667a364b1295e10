# Written by enclavelab.
# Compose cannot reserve EPC: the host's enclaves share it.
# Remove 127.0.0.1 from a port to serve other machines.
# The program must listen on 0.0.0.0, which here means the container's own addresses.
# It runs as root, so that it can write the encrypted copy whoever made that.
services:
  my-app-v2:
    image: localhost/my-app-v2-gramine
    pull_policy: never
    devices:
    - "/dev/sgx_enclave:/dev/sgx_enclave"
    user: "0"
    ports:
    - "127.0.0.1:80:80"
    - "127.0.0.1:8443:8443"
    environment:
    - "y"
    - 'ON'
    - "A$$B"
    volumes:
    - type: bind
      source: "/srv/a $$b"
      target: "/da$${ta}"
      read_only: true
      bind:
        create_host_path: false
    - type: bind
      source: /srv/one.txt
      target: /one
      read_only: false
      bind:
        create_host_path: false
    - type: bind
      source: "/srv/it's, #2"
      target: /two
      read_only: false
      bind:
        create_host_path: false
    - type: bind
      source: /out/My_App.v2.encrypted
      target: /out/My_App.v2.encrypted
      read_only: false
      bind:
        create_host_path: false
    - type: bind
      source: /var/run/aesmd
      target: /var/run/aesmd
      read_only: false
      bind:
        create_host_path: false
