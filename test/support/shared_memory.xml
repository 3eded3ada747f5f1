<?xml version="1.0"?>
<!-- For a checkout without ../shared: keeps Fast DDS off the network. -->
<profiles xmlns="http://www.eprosima.com">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>memory</transport_id>
      <type>SHM</type>
      <segment_size>40000000</segment_size>
      <maxMessageSize>5000000</maxMessageSize>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="tests" is_default_profile="true">
    <rtps>
      <useBuiltinTransports>false</useBuiltinTransports>
      <userTransports><transport_id>memory</transport_id></userTransports>
    </rtps>
  </participant>
</profiles>
