# What `docker compose config` 5.5.1 printed for compose.yaml.
name: deployment
services:
  my-app-v2:
    devices:
      - source: /dev/sgx_enclave
        target: /dev/sgx_enclave
        permissions: rwm
    environment:
      A$$B: null
      'ON': null
      'y': null
    image: localhost/my-app-v2-gramine
    networks:
      default: null
    ports:
      - mode: ingress
        host_ip: 127.0.0.1
        target: 80
        published: "80"
        protocol: tcp
      - mode: ingress
        host_ip: 127.0.0.1
        target: 8443
        published: "8443"
        protocol: tcp
    pull_policy: never
    user: "0"
    volumes:
      - type: bind
        source: /srv/a $$b
        target: /da$${ta}
        read_only: true
        bind:
          create_host_path: false
      - type: bind
        source: /srv/one.txt
        target: /one
        bind:
          create_host_path: false
      - type: bind
        source: '/srv/it''s, #2'
        target: /two
        bind:
          create_host_path: false
      - type: bind
        source: /out/My_App.v2.encrypted
        target: /out/My_App.v2.encrypted
        bind:
          create_host_path: false
      - type: bind
        source: /var/run/aesmd
        target: /var/run/aesmd
        bind:
          create_host_path: false
networks:
  default:
    name: deployment_default
