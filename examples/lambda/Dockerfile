# Adds the shim to a function's image, so that Lambda can run it. See docs/guides/lambda.md.
ARG IMAGE
FROM ${IMAGE}
COPY --from=faas-lambda-shim / /
ENTRYPOINT ["/faas-lambda-shim"]
# A new entry point clears the image's command, so repeat it. Go's templates have ./fwatchdog.
CMD ["fwatchdog"]
