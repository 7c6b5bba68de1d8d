# From the repository's root:  docker build -f deploy/Dockerfile -t gwfm .
ARG BASE=python:3.14-slim
FROM ${BASE}

# Kernels are compiled into the image, so that no pod has to. They are compiled for any x86
# processor with AVX2, not for the one that builds the image. On Arm, give CPU=generic.
ARG CPU=x86-64-v3
ENV PATH=/opt/gwfm/bin:$PATH \
    HOME=/tmp \
    NUMBA_CACHE_DIR=/var/cache/gwfm \
    NUMBA_CPU_NAME=${CPU} \
    NUMBA_CPU_FEATURES="" \
    MPLCONFIGDIR=/var/cache/gwfm/matplotlib

COPY pyproject.toml README.md LICENSE deploy/constraints.txt /tmp/source/
COPY gwfm /tmp/source/gwfm

# numba and Python check a cached file against its source's time, which a layer rounds.
RUN cd /tmp/source \
    && python3 -m venv /tmp/installer \
    && /tmp/installer/bin/pip install --quiet --no-cache-dir --constraint constraints.txt uv \
    && python3 -m venv --without-pip /opt/gwfm \
    && /tmp/installer/bin/uv pip install --quiet --no-cache --no-compile-bytecode \
        --python /opt/gwfm/bin/python --constraint constraints.txt '.[s3,gcs,kubernetes]' \
    && cd /opt/gwfm/lib/*/site-packages \
    && find matplotlib networkx numba pandas pyarrow scipy -name tests -prune -exec rm -r {} + \
    && find gwfm -name '*.py' -exec touch --date=2020-01-01 {} + \
    && python -m compileall -q -j 0 "$PWD" \
    && cd / \
    && python -c 'from gwfm.finemapping.compile import compile_kernels; compile_kernels()' \
    && python -c 'from gwfm.graphical.compile import compile_kernels; compile_kernels()' \
    && python -c 'import matplotlib.font_manager' \
    && useradd --uid 10001 --home-dir /tmp gwfm \
    && install --directory --owner gwfm /data \
    && chmod --recursive a+rwX /var/cache/gwfm \
    && find /tmp -mindepth 1 -delete

USER 10001
WORKDIR /data
ENTRYPOINT ["gwfm"]
CMD ["--help"]
