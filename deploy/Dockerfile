# From the repository's root: docker build -f deploy/Dockerfile -t lastgood .
FROM python:3.11-slim AS base

FROM base AS build
WORKDIR /src
COPY README.md constraints.txt pyproject.toml ./
# pyproject.toml maps these three folders into the one package.
COPY services services
COPY manifests manifests
COPY policies policies
RUN pip wheel --no-deps --wheel-dir dist . \
 && python -m venv /opt/lastgood \
 && /opt/lastgood/bin/pip install --only-binary :all: -c constraints.txt dist/*.whl

FROM base
RUN useradd --uid 10001 --user-group --no-create-home lastgood \
 && install -d -o lastgood -g lastgood /data
COPY --from=build /opt/lastgood /opt/lastgood
ENV PATH=/opt/lastgood/bin:$PATH LASTGOOD_DATA_DIR=/data
# A number, because Kubernetes cannot tell from a name that the user is not root.
USER 10001:10001
EXPOSE 8080 8700 8701
ENTRYPOINT ["lastgood"]
CMD ["--help"]
