# `make image-archive` builds the same contents without Docker.
FROM --platform=$BUILDPLATFORM golang:1.26.8 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
RUN --mount=type=cache,target=/root/.cache/go-build \
    for program in manager agent runner courier gateway; do \
      CGO_ENABLED=0 GOARCH=$TARGETARCH \
        go build -buildvcs=false -trimpath -tags disable_grpc_modules,arrow_json_stdlib,grpcnotrace \
          -ldflags '-s -w' -o /out/windlass-$program ./cmd/$program || exit; \
    done

FROM scratch
COPY --from=build /out/ /
USER 65532:65532
ENTRYPOINT ["/windlass-manager"]
