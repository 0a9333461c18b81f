"""Users' tables in; model files and exports out."""
