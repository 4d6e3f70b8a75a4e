# A store, a model behind vLLM, and Ray's workers, on a network with no way out. See docs/cluster.md.
# No port is published, but any user of a Linux host can reach a container's address, so each needs a secret.
name: evolve

x-evolve: &evolve
  build: { context: .., dockerfile: deploy/Dockerfile }
  init: true
  shm_size: 1g
  environment:
    OPENAI_BASE_URL: http://vllm:8000/v1
    OPENAI_API_KEY: ${CLUSTER_TOKEN:?Choose a token for Ray and vLLM}
    RAY_AUTH_MODE: token
    RAY_AUTH_TOKEN: ${CLUSTER_TOKEN:?Choose a token for Ray and vLLM}
    PGPASSWORD: ${STORE_PASSWORD:?Choose a password for the store}
  volumes:
    - ${DATA:?Name the folder that holds the sources}:/data:ro
  # Docker's own profiles would stop bubblewrap from making the sandbox's namespaces.
  security_opt: [seccomp=unconfined, "apparmor=${APPARMOR:-unconfined}", systempaths=unconfined]
  cap_drop: [ALL]

services:
  store:
    image: postgres:17
    command: -c max_connections=400
    environment:
      POSTGRES_USER: evolve
      POSTGRES_PASSWORD: ${STORE_PASSWORD:?Choose a password for the store}
    volumes: [store:/var/lib/postgresql/data]
    healthcheck: { test: pg_isready -h 127.0.0.1 -U evolve, interval: 5s, retries: 20 }

  vllm:
    image: vllm/vllm-openai
    command: >-
      /weights --served-model-name mixtral --tensor-parallel-size ${GPUS:-2}
      --enable-prefix-caching --enable-prompt-tokens-details
    environment:
      HF_HUB_OFFLINE: 1
      VLLM_API_KEY: ${CLUSTER_TOKEN:?Choose a token for Ray and vLLM}
      VLLM_NO_USAGE_STATS: 1
    volumes:
      - ${WEIGHTS:?Name the folder that holds the model}:/weights:ro
    ipc: host
    gpus: all
    healthcheck:
      test: python3 -c "import urllib.request as web; web.urlopen('http://127.0.0.1:8000/health')"
      start_period: 30m

  head:
    <<: *evolve
    command: ray start --head --block --num-cpus=0 --include-dashboard=false --ray-client-server-port=10001
    healthcheck: { test: ray health-check, interval: 10s, retries: 20 }

  worker:
    <<: *evolve
    command: ray start --block --address=head:6379 --num-cpus=1
    scale: ${WORKERS:-4}
    restart: on-failure
    depends_on:
      head: { condition: service_healthy }

  evolve:
    <<: *evolve
    profiles: [command]
    entrypoint: evolve
    depends_on:
      store: { condition: service_healthy }
      vllm: { condition: service_healthy }
      worker: { condition: service_started }

networks:
  default: { internal: true }

volumes:
  store:
