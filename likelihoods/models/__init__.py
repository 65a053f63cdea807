"""The protocol that inference is written against, a sample's nonparametric model, and users' own."""
