"""The `wgan` command starts here, so that it too says when one of our packages is hidden."""

from pipeline.cli.main import main

if __name__ == "__main__":
    main(prog_name="wgan")
