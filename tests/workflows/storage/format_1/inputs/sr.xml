<Channel Name="sr" InputFile="histograms.root">
  <Data HistoName="data_obs"/>
  <StatErrorConfig RelErrorThreshold="0.01" ConstraintType="Poisson"/>
  <Sample Name="signal" HistoName="signal">
    <NormFactor Name="mu" Val="1" Low="0" High="20"/>
  </Sample>
  <Sample Name="top" HistoName="top">
    <StatError Activate="True"/>
    <OverallSys Name="theory" High="1.1" Low="0.9"/>
    <HistoSys Name="scale" HistoNameHigh="top_scaleUp" HistoNameLow="top_scaleDown"/>
  </Sample>
</Channel>
