"""The stages that training, validation, scoring and maps share."""
