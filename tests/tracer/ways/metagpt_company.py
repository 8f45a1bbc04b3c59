"""MetaGPT's stock roles, which write their work to files and publish only the names."""

import asyncio

from metagpt.config2 import config
from metagpt.roles import Architect, Engineer, ProductManager, ProjectManager
from metagpt.team import Team

config.mermaid.engine = "none"
company = Team()
company.hire([ProductManager(), Architect(), ProjectManager(), Engineer(use_code_review=True)])
asyncio.run(company.run(idea="Write the game 2048.", n_round=8))
