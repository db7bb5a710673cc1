# The image of `make image`, for those who build with Docker. Its CA certificates are the Go image's.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
RUN CGO_ENABLED=0 GOOS=linux GOARCH=$TARGETARCH go build -trimpath -ldflags='-s -w' -o /flowd ./cmd/flowd
# Without this entry, a kubelet's runtime gives the process root's group.
RUN echo flowd:x:65532:65532::/: >/passwd

FROM scratch
COPY --from=build /passwd /etc/passwd
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /flowd /flowd
ENV PATH=/
USER 65532:65532
ENTRYPOINT ["/flowd"]
CMD ["run"]
