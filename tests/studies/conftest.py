from tests.campaign.fixtures import endpoint, garden

__all__ = ["endpoint", "garden"]
