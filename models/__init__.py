"""The BiLSTM forecaster: its inputs, network, training and stored form."""
