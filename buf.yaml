# `make check-protos` runs buf, after it has copied the one file that we import from googleapis.
version: v2
modules:
  - path: protos
  - path: build/googleapis
    lint:
      ignore: [build/googleapis]
    breaking:
      ignore: [build/googleapis]
lint:
  use: [STANDARD, COMMENT_ENUM_VALUE, COMMENT_FIELD, COMMENT_RPC]
  except:
    # The folder is also the stubs' Python package, and `tensorwire` is the SDK's.
    - PACKAGE_DIRECTORY_MATCH
    # The calls that make or change a tensor all reply with that Tensor.
    - RPC_REQUEST_RESPONSE_UNIQUE
    - RPC_RESPONSE_STANDARD_NAME
    # SharedTransfer takes a SharedRequest, and a rename would break generated clients.
    - RPC_REQUEST_STANDARD_NAME
  ignore_only:
    # The protocol's own package has no version.
    PACKAGE_VERSION_SUFFIX: [protos/tensorwire_api/inference]
breaking:
  use: [FILE]
