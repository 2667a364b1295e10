"""What the backends that run a real runtime share. Subclass `base.RealRuntime`."""
