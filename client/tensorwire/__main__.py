"""`python -m tensorwire` is the `tensorwire` command."""

from tensorwire_cli.__main__ import main

if __name__ == "__main__":
    main()
