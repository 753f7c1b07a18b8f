"""Everything that uses FFmpeg's libraries, through PyAV. It is imported only for a file that needs it."""
