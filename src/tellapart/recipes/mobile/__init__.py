"""A small pretrained network, fine-tuned with the transfer recipe as its teacher."""
