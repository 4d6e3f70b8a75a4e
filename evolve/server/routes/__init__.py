"""The routes, a module for each subject. Their paths and fields are public."""
