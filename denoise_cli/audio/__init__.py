"""One reader and one writer for every command: decoding, encoding, metadata and safe writing."""
