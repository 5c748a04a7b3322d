"""A package, so that one of this name which a dependency installs cannot shadow it."""
