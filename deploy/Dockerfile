# From the repository's root: docker build -f deploy/Dockerfile -t askwhen .
FROM python:3.11-slim-bookworm AS build
WORKDIR /src
COPY README.md constraints.txt pyproject.toml ./
COPY daemon daemon
COPY simulators simulators
RUN python -m venv /opt/askwhen && /opt/askwhen/bin/pip install --no-cache-dir -c constraints.txt .

FROM python:3.11-slim-bookworm
RUN useradd --uid 10001 --no-create-home askwhen && install -d -o askwhen -g askwhen -m 700 /var/lib/askwhen
COPY --from=build /opt/askwhen /opt/askwhen
ENV PATH=/opt/askwhen/bin:$PATH
ENV ASKWHEN_STATE_DIR=/var/lib/askwhen
# Off loopback, the whole API needs the token.
ENV ASKWHEN_HTTP__LISTEN=0.0.0.0:9464
USER 10001
VOLUME /var/lib/askwhen
EXPOSE 9464
HEALTHCHECK --interval=15s --timeout=10s --start-period=2m \
    CMD ["python", "-c", "import http.client as h, sys; c = h.HTTPConnection('127.0.0.1', 9464); c.request('GET', '/healthz'); sys.exit(c.getresponse().status != 200)"]
ENTRYPOINT ["askwhen"]
CMD ["run", "/etc/askwhen/askwhen.yaml"]
