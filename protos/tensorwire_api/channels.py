"""The path under which release 0.1.0 pickled the credentials in a `tensorwire.dask.Plugin`."""

from tensorwire_api.wire.channels import Credentials as Credentials
