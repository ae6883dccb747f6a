FROM python:3.11-slim-bookworm AS build
RUN python -m venv /opt/threadlift
WORKDIR /source
COPY pyproject.toml requirements.txt README.md ./
COPY migrations migrations
COPY app app
RUN /opt/threadlift/bin/pip install --no-cache-dir --constraint requirements.txt .

FROM python:3.11-slim-bookworm
RUN useradd --system --uid 10001 threadlift && install -d -o threadlift /data /var/cache/threadlift
COPY --from=build /opt/threadlift /opt/threadlift
ENV PATH=/opt/threadlift/bin:$PATH NUMBA_CACHE_DIR=/var/cache/threadlift
USER 10001
WORKDIR /data
# Here, since Numba's cache goes by the times of the installed files.
RUN threadlift compile
VOLUME /data /var/cache/threadlift
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=2m \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz', timeout=4)"]
ENTRYPOINT ["threadlift"]
CMD ["serve", "--host", "0.0.0.0"]
