from tests.campaign.fixtures import endpoint, explored, garden, store

__all__ = ["endpoint", "explored", "garden", "store"]
