FROM python:3.11-slim
RUN apt-get update && apt-get install -y --no-install-recommends bubblewrap && rm -rf /var/lib/apt/lists/*
COPY . /source
RUN pip install --no-cache-dir --constraint /source/requirements.lock '/source[cluster]' \
    && useradd --create-home evolve
USER evolve
WORKDIR /home/evolve
# The containers have no way out, so the embedder is fetched now.
RUN python -c "from toolstore import SentenceEmbedder; SentenceEmbedder().embed(['ready'])"
# Without this file, Ray's head asks cloud providers' metadata addresses where it runs.
RUN echo '{}' > ray_bootstrap_config.yaml
ENV GRPC_ENABLE_FORK_SUPPORT=0 HF_HUB_OFFLINE=1 RAY_USAGE_STATS_ENABLED=0 OMP_NUM_THREADS=1
