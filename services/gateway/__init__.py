"""The reverse proxy that splits live traffic and copies it to the bus."""
