<Combination OutputFilePrefix="out">
  <Input>sr.xml</Input>
  <Measurement Name="main" Lumi="1" LumiRelErr="0.03"><POI>mu</POI></Measurement>
</Combination>
