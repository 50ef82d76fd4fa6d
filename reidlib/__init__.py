"""Reference implementations of PHDL and KVASL for person re-identification."""

__version__ = "0.1.0"
