FROM python:3.11-slim-bookworm AS build
WORKDIR /source
RUN python -m venv /opt/poolwatch
# Dependencies first, so that a change to the code does not fetch them again.
COPY requirements-runtime.lock ./
RUN /opt/poolwatch/bin/pip install --no-deps --require-hashes --only-binary :all: -r requirements-runtime.lock
COPY pyproject.toml README.md ./
COPY services services
COPY docs docs
COPY plugins/poolwatch_detectors plugins/poolwatch_detectors
RUN /opt/poolwatch/bin/pip install --no-deps .

FROM python:3.11-slim-bookworm
COPY --from=build /opt/poolwatch /opt/poolwatch
# A new named volume takes its owner from the image's folder.
RUN useradd --uid 10001 --user-group --home-dir /var/lib/poolwatch --create-home poolwatch \
    && chmod 700 /var/lib/poolwatch
ENV PATH=/opt/poolwatch/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    POOLWATCH_STATE_DIR=/var/lib/poolwatch \
    POOLWATCH_LISTEN=0.0.0.0:9680
# By number, so that Kubernetes can tell that it is not root.
USER 10001:10001
EXPOSE 9680
ENTRYPOINT ["poolwatch"]
# The demo serves only its own recording. Any other command needs a token, or this flag again.
CMD ["demo", "--allow-anonymous"]
