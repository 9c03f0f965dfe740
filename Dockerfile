FROM python:3.12-slim-bookworm AS build
ARG EXTRAS=postgres,mysql,s3,delta
WORKDIR /source
COPY . .
RUN python -m venv /opt/driftkeel \
    && /opt/driftkeel/bin/pip install --no-cache-dir --constraint constraints.txt ".[${EXTRAS}]"

FROM python:3.12-slim-bookworm
COPY --from=build /opt/driftkeel /opt/driftkeel
# A new named volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --user-group --no-create-home driftkeel \
    && install -d -o driftkeel -g driftkeel /data /secrets
ENV PATH=/opt/driftkeel/bin:$PATH PYTHONUNBUFFERED=1
USER 10001:10001
WORKDIR /data
EXPOSE 9794
ENTRYPOINT ["driftkeel"]
CMD ["serve", "--listen", "0.0.0.0:9794"]
