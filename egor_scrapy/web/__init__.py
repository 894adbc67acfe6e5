"""The web's formats, with no idea of a job."""
